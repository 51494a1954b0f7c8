"""Stopping a build whose recipe doesn't do what its author meant. No guard changes what a build that passes makes."""

from dataclasses import dataclass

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

    def stop_if_all_was_read(self, finding: str) -> None:
        """For a finding that the records which a trial or a plan didn't read could overturn."""
        if self.scheduler.is_sample or any(source.limit for source in self.recipe.source):
            self.scheduler.warn(finding)
        else:
            self.stop(finding)
