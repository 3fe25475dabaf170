"""Choices and defaults that every interface offers. Imports nothing heavy."""

from typing import Literal

type CandidateMethod = Literal["unet", "log", "both"]
type Device = Literal["auto", "cpu", "cuda", "mps"]
type MethodSize = Literal["reduced", "paper"]
type Slot = Literal["detector", "outliner", "rater"]  # what a published method stands in for, and its file's name

DEFAULT_THRESHOLD = 0.01  # about one false mark a scan on the validation split
LOWEST_THRESHOLD = 0.003  # a reading keeps marks down to here, for the sensitivity control
RESEARCH_NOTICE = "For research only. Not a medical device, and not for diagnosis."
