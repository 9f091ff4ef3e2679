"""The stages, with the traffic's source and sink inside the process."""

import json
from collections.abc import Iterator

from benchmark.figures import Figure
from benchmark.programs import PIPELINE_BENCH, output_of
from benchmark.rounds import Effort


def measure(effort: Effort) -> Iterator[Figure]:
    arguments = ["--tiny"] if effort.is_tiny else []
    for figure in json.loads(output_of(PIPELINE_BENCH, *arguments))["figures"]:
        yield Figure.model_validate(figure)
