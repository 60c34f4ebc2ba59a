"""What the arithmetic can leave open: each doubt's message, and the question that settles it."""

from decimal import Decimal

from retail_etl.contract.mapping import map_flag
from retail_etl.contract.model import Field
from retail_etl.contract.questions import about_columns, answer, choice, one_of
from retail_etl.model.errors import AmbiguousError
from retail_etl.model.results import Question
from retail_etl.model.wording import money, plain_money, plural

_MOST_WORDS = 7  # with the answer that all count, a question has eight


def _quoted(columns: list[str]) -> str:
    return " and ".join(f"“{column}”" for column in columns)


def whose_money(field: Field, column: str) -> AmbiguousError:
    """A discount or refund is the same on each line of an order."""
    of_order = f"order_{field}"
    message = (
        f"column {column!r} is the same on each line of an order. If it is the whole order's, use "
        f"{map_flag(of_order, column)}; if it comes off each line, {map_flag(field, column)}."
    )
    question = about_columns(
        of_order,
        f"“{column}” is the same on each line of an order. Whose {field} is it?",
        [column],
        answer("The whole order's: take it off once", columns={of_order: column}),
        answer("Each line's", columns={field: column}),
    )
    return AmbiguousError(message, question)


def whose_total(total: str, *, is_sure: bool, extras: list[str]) -> AmbiguousError:
    """The only column of money is the same on each line of an order."""
    message = (
        f"column {total!r} is the order's total, repeated on each of its lines. "
        f"To count it once for each order, use {map_flag('order_subtotal', total)}"
    )
    # A column that is surely the order's is not taken as `amount` even when it is named so.
    of_line = {"gross_amount": total, "amount": ""} if is_sure else {"amount": total}
    if not is_sure:
        message += f"; if each line really is worth that much, {map_flag('amount', total)}"
    once = [
        answer("The whole order's: count it once", columns={"order_subtotal": total, "amount": ""})
    ]
    if extras:
        label = f"The whole order's, with {_quoted(extras)} in it"
        once.append(answer(label, columns={"order_total": total, "amount": ""}))
    question = about_columns(
        "order_subtotal",
        f"“{total}” repeats on each line of an order. Whose total is it?",
        [total],
        *once,
        answer("Each line's", columns=of_line),
    )
    return AmbiguousError(f"{message}.", question)


def before_discount(total: str, discounts: list[str]) -> AmbiguousError:
    message = (
        f"nothing shows whether {total!r} is before {' and '.join(map(repr, discounts))}. If it is, "
        f"use {map_flag('gross_amount', total)}; if not, {map_flag('amount', total)}."
    )
    question = about_columns(
        "gross_amount",
        f"Is {_quoted(discounts)} still to come off “{total}”?",
        [total],
        answer("Yes, take it off", columns={"gross_amount": total}),
        answer("No, it is off already", columns={"amount": total}),
    )
    return AmbiguousError(message, question)


def still_to_come(field: Field, column: str, total: str) -> AmbiguousError:
    """A refund or a discount may be off a total already."""
    message = (
        f"nothing shows whether {column!r} is off {total!r} already. If it is, use --map {field}= "
        f"with no column; if not, {map_flag(field, column)}."
    )
    question = about_columns(
        field,
        f"Is “{column}” still to come off “{total}”?",
        ["", column],
        answer("No, it is off already", columns={field: ""}, unused=[column.replace(",", " ")]),
        answer("Yes, take it off", columns={field: column}),
    )
    return AmbiguousError(message, question)


def with_extras(total: str, extras: list[str]) -> AmbiguousError:
    message = (
        f"nothing shows whether {total!r} includes {' and '.join(map(repr, extras))}. If it does, "
        f"use {map_flag('total', total)}; if not, {map_flag('amount', total)}."
    )
    question = about_columns(
        "total",
        f"Does “{total}” include {_quoted(extras)}?",
        [total],
        answer("Yes, take them off", columns={"total": total}),
        answer("No", columns={"amount": total}),
    )
    return AmbiguousError(message, question)


def kind_of_discount(column: str) -> AmbiguousError:
    message = (
        f"no total shows what column {column!r} holds. Say so with --discount money (off the line), "
        "--discount fraction (0.1 is a tenth) or --discount percent (10 is a tenth); if it is the "
        f"whole order's, use {map_flag('order_discount', column)}."
    )
    of_order = answer("Money off the whole order", columns={"order_discount": column})
    kinds = ["money", "fraction", "percent"]
    return AmbiguousError(
        message, one_of("discount", f"What does “{column}” hold?", kinds, of_order)
    )


def total_disagrees(
    total: str, rows: tuple[int, int], stated: Decimal, expected: Decimal, others: list[str]
) -> AmbiguousError:
    """`rows` says in how many rows, of how many. `others` are the file's further totals."""
    message = (
        f"in {rows[0]:,} of {rows[1]:,} rows, column {total!r} disagrees with the other columns: it "
        f"adds up to {plain_money(stated, ',')}, and they give {plain_money(expected, ',')}. "
        f"To trust it, use {map_flag('amount', total)}; to ignore it, use --map amount= with no column."
    )
    question = about_columns(
        "amount",
        f"“{total}” does not agree with quantity and price. Which is right?",
        [total, ""],
        answer(f"Trust “{total}”", columns={"amount": total}),
        answer("Use quantity × price", columns={"amount": ""}),
        *(answer(f"Trust “{other}”", columns={"amount": other}) for other in others),
    )
    return AmbiguousError(message, question)


def minor_units(column: str) -> AmbiguousError:
    answers = [choice("minor_units", True), choice("minor_units", False)]
    text = f"“{column}” has only whole numbers, as a payment service gives them. Is it in cents?"
    return AmbiguousError(
        f"column {column!r} may be in cents. Say so with --minor-units, or give --no-minor-units.",
        Question(setting="minor_units", choices=["true", "false"], text=text, answers=answers),
    )


def shortfall(total: str, orders: int) -> AmbiguousError:
    below = f"is below its lines in {plural(orders, 'order')}"
    return AmbiguousError(
        f"column {total!r} {below}. If the difference is a discount, use --shortfall discount; if "
        "the lines are right, --shortfall ignore.",
        one_of("shortfall", f"“{total}” {below}. Why?", ["discount", "ignore"]),
    )


def unknown_statuses(amounts: dict[tuple[str, str | None], Decimal]) -> AmbiguousError:
    """`amounts` are by word and currency. The words with the most money come first."""
    ranked = sorted(amounts.items(), key=lambda item: (-abs(item[1]), item[0][0]))
    words = list(dict.fromkeys(word for (word, _), _ in ranked))
    shown = words[:_MOST_WORDS]

    def behind(word: str) -> str:
        return " and ".join(money(total, unit) for (own, unit), total in ranked if own == word)

    listed = ", ".join(f"“{word[:40]}” ({behind(word)})" for word in shown)
    listed += f" and {len(words) - len(shown):,} more" * (len(words) > len(shown))
    all_count = dict.fromkeys(shown, "sale") | ({"*": "sale"} if len(words) > len(shown) else {})
    answers = [answer("All are sales" if len(words) > 1 else "They are sales", status=all_count)]
    answers += [
        answer(f"“{word[:40]}” does not count", status=all_count | {word: "void"}) for word in shown
    ]
    text = f"It has the statuses {listed}. Which are sales?"
    return AmbiguousError(
        f"it has {plural(len(words), 'status word')} of unknown meaning. Give each with "
        "--status WORD=sale, void, return or other.",
        Question(setting="status", choices=shown, text=text, answers=answers),
    )
