"""Files whose tables belong together become one input, so that they are archived and undone as one."""

import re
import shutil
import uuid
import zipfile
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from retail_etl.assemble import returns, shaping
from retail_etl.assemble.extract import roles_of
from retail_etl.assemble.links import Tables
from retail_etl.assemble.tables import Table
from retail_etl.contract.model import Contract
from retail_etl.model.errors import RefusedError
from retail_etl.readers.formats import open_sheets
from retail_etl.sources.inputs import Input
from retail_etl.sources.names import may_hold_orders


def bundled(
    inputs: list[Input], contract: Contract, workdir: Path
) -> tuple[list[Input], list[str]]:
    """The inputs to load, and words on those that are left out.

    Each file of lines takes the files that it is joined to with it. The others stay as they are.
    """
    # Daily exports differ only in their numbers, and need not be opened to tell that.
    if len({re.sub(r"[\d\W_]", "", file.name) for file in inputs}) < 2 and not contract.joins:
        return inputs, []
    files = {
        table: index
        for index, file in enumerate(inputs)
        for table in _tables(file, contract, workdir)
    }
    try:
        roles = roles_of(Tables(list(files), contract))
    except RefusedError:
        roles = None  # the load itself says why, and is on record
    # Returns take their source and currency from the sales, and so come last.
    of_sales = {index for table, index in files.items() if returns.columns_of(table) is None}
    order = sorted(range(len(inputs)), key=(set(files.values()) - of_sales).__contains__)
    if not roles or not (roles.joins or roles.unrelated):
        return [inputs[index] for index in order], []
    needs: dict[int, set[int]] = {}
    for table, joins in roles.joins.items():
        needs.setdefault(files[table], set()).update(
            files[one] for _, tables in joins for one in tables
        )
    taken_along = set[int]().union(*needs.values()) - needs.keys()
    wanted = {index for table, index in files.items() if table not in roles.unrelated}
    unrelated = set(files.values()) - wanted
    kept = [
        _bundle(
            inputs[index],
            [inputs[other] for other in sorted(needs.get(index, set()) - {index})],
            workdir,
        )
        for index in order
        if index not in taken_along | unrelated
    ]
    return kept, [
        f"{one.label}: {roles.why_not_read(one)}"
        for one in roles.unrelated
        if files[one] in unrelated
    ]


def _tables(file: Input, contract: Contract, workdir: Path) -> list[Table]:
    with suppress(RefusedError):
        sheets = (one for one in open_sheets(file.path, contract, workdir) if one.header)
        flat = (shaping.shaped(one, shaping.nesting_of(one), [], workdir) for one in sheets)
        tables = [Table.of(one, file.name) for one in flat]
        # A table whose first rows cannot be read is left to the load, which says why.
        return [table for table in tables if table.sample.keys()]
    return []


def _bundle(lines: Input, others: list[Input], workdir: Path) -> Input:
    if not others:
        return lines
    members: dict[str, Path] = {}
    for file in (lines, *others):
        name = file.name if may_hold_orders(file.name) else f"{file.name}.dat"
        members[f"{len(members)}/{name}" if name in members else name] = file.path
    names = tuple(file.name for file in (lines, *others))
    bundle = Input("related tables.zip", packed(members.items(), workdir), members=names)
    for file in (lines, *others):
        file.require_unchanged()
    return bundle


def packed(members: Iterable[tuple[str, Path]], workdir: Path) -> Path:
    """A zip whose bytes depend on nothing but its members, so that the same files are `unchanged`."""
    path = workdir / uuid.uuid4().hex
    with zipfile.ZipFile(path, "w") as archive:
        for name, source in sorted(members):
            member = zipfile.ZipInfo(name)
            member.create_system, member.file_size = 0, source.stat().st_size
            with source.open("rb") as content, archive.open(member, "w") as target:
                shutil.copyfileobj(content, target, 1 << 20)
    return path
