"""Cohorts: many scans into one folder, on one machine or many. Importing this loads neither torch nor Dask."""

from nodulecad.batch.entry import Entry, Status
from nodulecad.batch.folder import is_batch, worklist
from nodulecad.batch.run import Outcome, run_batch
from nodulecad.batch.summary import Review
from nodulecad.batch.tables import refresh_tables

__all__ = ["Entry", "Outcome", "Review", "Status", "is_batch", "refresh_tables", "run_batch", "worklist"]
