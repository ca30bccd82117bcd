"""KServe's first protocol: plain JSON records in, and one record out for each."""

from operator import itemgetter
from typing import Any

import orjson
from numpy.typing import NDArray

from fedmosaic.data.reading.cells import flattened
from fedmosaic.errors import InputError
from fedmosaic.model import Verdicts
from fedmosaic.numerics.kernels import blocks
from fedmosaic.serving.server.rows import OUTPUTS, Cells, Inputs, check_count, check_output, parse_object
from fedmosaic.serving.server.scoring import Scorer

_USUAL = [name for name in OUTPUTS if name != "probabilities"]
_PART_CELLS = 2**16


class Prediction:
    """One request, checked, and the way to answer it."""

    def __init__(self, scorer: Scorer, body: bytes) -> None:
        request = parse_object(body)
        records, outputs = request.get("instances"), request.get("outputs") or _USUAL
        if type(records) is not list or any(type(record) is not dict for record in records):
            raise InputError("'instances' must be a list of objects, each with a field for every column.")
        if type(outputs) is not list:
            raise InputError("'outputs' must be a list of names.")
        check_count(len(records))
        self._scorer, self._outputs = scorer, list(dict.fromkeys(map(check_output, outputs)))
        self.rows = scorer.inputs.rows(_columns(scorer.inputs, records), len(records))

    def answer(self, verdicts: Verdicts) -> tuple[bytes, dict[str, str]]:
        outputs = {name: self._scorer.output(name, verdicts) for name in self._outputs}
        # In parts, since objects take ten times the memory of their JSON.
        parts = blocks(self.rows.count, _PART_CELLS // len(self._scorer.model.classes))
        records = b",".join(self._records(outputs, part)[1:-1] for part in parts)
        answer = b'{"predictions":[%b],"model_version":%b}' % (records, orjson.dumps(self._scorer.version))
        return answer, {"content-type": "application/json"}

    def _records(self, outputs: dict[str, NDArray[Any]], part: slice) -> bytes:
        columns = []
        for name, whole in outputs.items():
            values = whole[part]
            if name == "probabilities":
                columns.append([dict(zip(self._scorer.model.classes, row, strict=True)) for row in values])
            else:  # As float32, a confidence is written with no false digits.
                columns.append(list(values) if name == "confidence" else values.tolist())
        records = [dict(zip(self._outputs, row, strict=True)) for row in zip(*columns, strict=True)]
        return orjson.dumps(records, option=orjson.OPT_SERIALIZE_NUMPY)


def _columns(inputs: Inputs, records: list[dict[str, Any]]) -> dict[str, Cells]:
    try:
        return _picked(inputs, records)
    except KeyError:  # Fields are nested, spelled otherwise, or missing.
        return _picked(inputs, [_renamed(inputs, record, index) for index, record in enumerate(records)])


def _picked(inputs: Inputs, records: list[dict[str, Any]]) -> dict[str, Cells]:
    return {name: list(map(itemgetter(name), records)) for name in inputs.columns}


def _renamed(inputs: Inputs, record: dict[str, Any], index: int) -> dict[str, Any]:
    if dict in map(type, record.values()):
        record = {name: cells[0] for name, cells in flattened([record], f"Instance {index}").items()}
    fields: dict[str, Any] = {}
    for name, cell in record.items():
        if column := inputs.find(name):
            fields.setdefault(column.name, cell)
    if len(fields) < len(inputs.columns):
        missing = ", ".join(repr(name) for name in inputs.columns if name not in fields)
        raise InputError(f"Instance {index} lacks {missing}. Send every column, with null for a blank.")
    return fields
