"""Loading small files of one header in one pass, so that a folder costs about what its rows do.

The result must be what loading them one by one gives. So a pool is kept only if none of its files
stands out: by repeating another's orders, by raising a question, or by needing another plan.
Otherwise the pool is taken back and made again up to that file, which is then loaded by itself.
"""

import json
from concurrent.futures import Executor
from dataclasses import dataclass, field

from retail_etl.assemble.extract import assemble
from retail_etl.checks.tally import Tally
from retail_etl.commands import drafting, followers, placing
from retail_etl.commands.arrival import Arrival
from retail_etl.commands.followers import Follower, Followers
from retail_etl.commands.relating import Relation
from retail_etl.commands.settings import Resolved
from retail_etl.contract.given import layer
from retail_etl.execution import intake
from retail_etl.infer import agreement, clutter, decide
from retail_etl.infer.decide import Inference
from retail_etl.infer.plan import Plan
from retail_etl.model.errors import RefusedError
from retail_etl.readers.sheet import Sheet

# Pools start small and grow, so that little is lost on files that cannot be pooled.
_FEWEST_FILES, _GROWTH, _MOST_FILES = 8, 64, 512
_MOST_PARTS = 16
_FEW_REJECTS, _FEW_MISMATCHES = 0.1, 0.01  # of a file's rows


@dataclass(frozen=True)
class Pool:
    """Files that are merged and booked, and have yet to be reported on."""

    inference: Inference
    members: list[tuple[Arrival, Relation]]


@dataclass
class Pooling:
    followers: Followers
    background: Executor
    _size: int = _FEWEST_FILES
    _alone: set[int] = field(default_factory=set)  # by their index among the inputs

    def take(self, leader: Arrival, start: int) -> Pool | None:
        """Load the inputs from `start` on that follow the leader, if there are several."""
        if not (sheet := followers.sheet_to_follow(leader)):
            return None
        run = self.followers.run
        while len(members := self._following(leader, sheet, start)) > 1:
            restore = run.savepoint()
            try:
                outcome = self._attempt(members, leader, sheet)
            except RefusedError:  # and nothing says for which of them
                outcome = set() if len(members) > _FEWEST_FILES else set(range(len(members)))
                self._size = max(_FEWEST_FILES, len(members) // 4)
            if isinstance(outcome, Pool):
                if len(members) == self._size:
                    self._size = min(_MOST_FILES, self._size * _GROWTH)
                return outcome
            restore()
            for member in members:
                member.arrival.start_over()
            self._alone |= {start + place for place in outcome}
            if len(outcome) > len(members) / 4:
                self._size = _FEWEST_FILES
        return None

    def _following(self, leader: Arrival, sheet: Sheet, start: int) -> list[Follower]:
        looks, members, weight = self.followers.looks(leader.file, sheet), [], 0.0
        for index in range(start, min(start + self._size, len(self.followers.inputs))):
            follower = None if index in self._alone else self.followers.at(index)
            if not follower or follower.looks != looks or weight > _MOST_PARTS:
                break
            follower.arrival.start_archiving(self.background)
            members.append(follower)
            weight += follower.weight
        return members

    def _attempt(self, members: list[Follower], leader: Arrival, usual: Sheet) -> Pool | set[int]:
        """The pool, or else the places of the files that stand out."""
        run, before = self.followers.run, self.followers.run.transaction.stage
        resolved, draft = self._draft(members[0])
        first = run.ledger.next_position()
        sheets = {
            placing.enter_in_force(one.arrival, one.sheet, resolved, position).file_id: one.sheet
            for position, one in enumerate(members, first)
        }
        parts, some_rows = followers.in_parts(members), usual.first_rows
        inference, merged = intake.take_pool(run, sheets, parts, draft, resolved.hints, some_rows)
        if merged.unpoolable:
            return merged.unpoolable

        plan = inference.plan
        is_proved = agreement.is_unanimous(plan, inference.evidence)
        is_proved &= agreement.reads_alike(leader.plans[usual.name], plan)
        run.ledger.edit(sheets, remembered=json.dumps(resolved.to_remember(inference)))
        relations = [
            Relation(run, before, reading, resolved, plan, merged)
            for reading in run.ledger.get_all(sheets)
        ]
        standing_out = set()
        for place, (member, relation) in enumerate(zip(members, relations, strict=True)):
            is_usual = is_proved and place not in merged.unusual and _is_usual(relation.tally, plan)
            try:
                relation.require_acceptable()
                member.arrival.file.require_unchanged()
                if not (is_usual or self._reads_alike(member, resolved, plan)):
                    standing_out.add(place)
            except RefusedError:
                standing_out.add(place)
            member.arrival.resolved[member.sheet.name] = resolved
        arrivals = (member.arrival for member in members)
        return standing_out or Pool(inference, list(zip(arrivals, relations, strict=True)))

    def _draft(self, follower: Follower) -> tuple[Resolved, Plan]:
        given = self.followers.given_to(follower.arrival.file, follower.sheet.name)
        return drafting.draft(follower.arrival, follower.sheet, given, None, is_alone=False)

    def _reads_alike(self, follower: Follower, resolved: Resolved, plan: Plan) -> bool:
        """Work out the file's own plan, as its own load would."""
        file, sheet = follower.arrival.file, follower.sheet
        contract = layer(self.followers.given_to(file, None))
        extract = assemble([sheet], file.name, contract, self.followers.run.job.workdir)
        if len(extract.sheets) != 1 or extract.sheets[0] is not sheet:
            return False
        draft = self._draft(follower)[1]
        text = clutter.drop_clutter(follower.rows.read(), draft, is_last=True)[0]
        own = decide.guess(text, draft, resolved.hints)
        return not own.doubts and agreement.reads_alike(own.plan, plan)


def _is_usual(tally: Tally, plan: Plan) -> bool:
    """Whether nothing in a file's tally hints at another way of reading it."""
    read, mismatched = tally.rows["read"], tally.reasons["amount_mismatch"]
    if mismatched > _FEW_MISMATCHES * read or tally.rows["rejected"] > _FEW_REJECTS * read:
        return False
    if not (tally.days and set(plan.date_spellings.values()) & {"dmy", "mdy", "ymd"}):
        return True
    # Some days of one month look like this when day and month are swapped.
    first, last = min(tally.days), max(tally.days)
    return first == last or first.day != last.day
