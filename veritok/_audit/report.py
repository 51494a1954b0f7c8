"""What an audit says."""

from dataclasses import dataclass, field
from typing import Literal

from veritok.errors import IntegrityError, UnsupportedError
from veritok.storage.records import Record


class Mismatch(Record):
    """The first place where the published artifact is not what re-execution gives."""

    step: str
    message: str
    unit: int | None = None
    document: str | None = None
    published: str | None = None
    derived: str | None = None
    """With `published`, the two values, cut down to where they first differ."""

    def __str__(self) -> str:
        unit = "" if self.unit is None else f", unit {self.unit}"
        document = "" if self.document is None else f", document {self.document}"
        return f"step {self.step}{unit}{document}: {self.message}"


class MismatchFound(Exception):
    """Ends an audit early. It never leaves this package."""

    def __init__(self, mismatch: Mismatch) -> None:
        super().__init__(mismatch)
        self.mismatch = mismatch


@dataclass(frozen=True)
class DrawnUnit:
    """A unit of the sample: a range of one source file."""

    number: int
    source: str
    file: int
    start: int
    stop: int
    records: int


@dataclass
class Audit:
    """The verdict, with what was checked, what was not, and what no audit can show."""

    digest: str
    kind: str
    mode: Literal["sample", "all", "receipts"]
    """A checkpoint's receipts are always derived in full, and with "receipts" nothing else is."""
    roots: dict[str, str]
    """As published."""
    caveats: list[str]
    """What the recipe itself decides, so that re-execution can't vouch for it."""
    verdict: Literal["passed", "failed", "not verified"] = "passed"
    checked: list[str] = field(default_factory=list)
    unchecked: list[str] = field(default_factory=list)
    total_units: int | None = None
    units: list[DrawnUnit] = field(default_factory=list)
    seed: str | None = None
    chances: dict[str, float] = field(default_factory=dict)
    """For a share of forged units, the least chance that this sample held one."""
    mismatch: Mismatch | None = None
    obstacle: str | None = None
    """Why this installation can't give a verdict, and how to get one that can."""
    datasets: list["Audit"] = field(default_factory=list)
    """Of a checkpoint, the audit of each dataset that it read."""
    parents: list["Audit"] = field(default_factory=list)
    """In a full audit, that of each corpus which the documents came through, the nearest first."""

    @property
    def ok(self) -> bool:
        return self.verdict == "passed"

    def rest_on(self, others: list["Audit"]) -> None:
        """Take the worst of their verdicts, and raise unless all passed. One that can't be judged hides no failure."""
        for verdict, kind in ("failed", AuditError), ("not verified", NotVerifiedError):
            if worst := next((one for one in others if one.verdict == verdict), None):
                self.verdict, self.mismatch, self.obstacle = worst.verdict, worst.mismatch, worst.obstacle
                raise kind(self)


class _WithReport(Exception):
    def __init__(self, report: Audit) -> None:
        super().__init__(report)
        self.report = report


class AuditError(_WithReport, IntegrityError):
    """An artifact is not what its sources and recipe give. `report.mismatch` says where."""

    def __str__(self) -> str:
        return f"{self.report.digest} failed its audit at {self.report.mismatch}"


class NotVerifiedError(_WithReport, UnsupportedError):
    """An audit could neither pass nor fail an artifact. `report.obstacle` says why."""

    def __str__(self) -> str:
        return str(self.report.obstacle)
