"""Asks for a witness path before a rule blames a value, and counts the checks for which none is found."""

from collections.abc import Collection
from typing import TYPE_CHECKING

from gpudesc.findings import Rule
from gpudesc.scan.rules.agreement.uses import AddressNode, SiteRef
from gpudesc.scan.values.facts import Facts

if TYPE_CHECKING:
    from gpudesc.scan.values.witness.search import Claim


class Evidence:
    """The witnesses of one function. `unchecked` has the line and the rule's name of each check that stayed open."""

    def __init__(self, facts: Facts) -> None:
        self._facts = facts
        self.unchecked: set[tuple[int, str]] = set()

    def abstain(self, site: SiteRef, rule: Rule) -> None:
        self.unchecked.add((site.line, rule.name))

    def shows(self, site: SiteRef, rule: Rule, claim: "Claim | None" = None) -> bool:
        """Whether some path runs an instruction such that the claim holds. If none is found, the rule abstains."""
        is_shown = self._facts.witnesses.confirm(site, claim)
        if not is_shown:
            self.abstain(site, rule)
        return is_shown

    def takes(self, site: SiteRef, rule: Rule, address: AddressNode, value: int) -> bool:
        """Whether an address has this value on some path."""
        return self.shows(site, rule, lambda visit: address.at(visit) == value)

    def greatest(self, site: SiteRef, rule: Rule, address: AddressNode, blamed: Collection[int]) -> int | None:
        """The greatest of the `blamed` values that an address takes on some path. With none, the rule abstains."""
        if not blamed:
            return None
        taken = set()
        for visit in self._facts.witnesses.visits(site):
            if (value := address.at(visit)) in blamed:
                taken.add(value)
            if value == max(blamed):
                break
        if not taken:
            self.abstain(site, rule)
        return max(taken, default=None)
