"""Stopping a build whose recipe doesn't do what its author meant. No guard changes what a build that passes makes."""

from dataclasses import dataclass

from veritok.configs.editions import GUARDS
from veritok.configs.recipe import Recipe
from veritok.errors import InputError
from veritok.tasks.scheduler import Scheduler


@dataclass(frozen=True)
class Guard:
    """The one place that says when a finding is not an error."""

    scheduler: Scheduler
    recipe: Recipe

    def stop(self, finding: str) -> None:
        """A stored corpus that an earlier release made in spite of the finding must still be made again."""
        if not self.recipe.is_old_rerun:
            raise InputError(finding)
        self.scheduler.warn(finding)

    def stop_for_absence(self, finding: str) -> None:
        """For a finding that no record has something, which other records could overturn.

        A trial or a plan has not read them all, and an old edition is named so that a recipe goes on as it did.
        """
        is_partial = self.scheduler.is_sample or any(source.limit for source in self.recipe.source)
        if not is_partial and self.recipe.edition >= GUARDS:
            raise InputError(finding)
        self.scheduler.warn(finding)
