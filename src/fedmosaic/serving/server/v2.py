"""The Open Inference Protocol: one input tensor for each column."""

from typing import Any

import orjson

from fedmosaic.data.schema import Column
from fedmosaic.errors import InputError
from fedmosaic.model import Verdicts
from fedmosaic.serving.server.lifting import parse_request
from fedmosaic.serving.server.rows import OUTPUTS, Cells, Rows, check_output
from fedmosaic.serving.server.scoring import Scorer
from fedmosaic.serving.server.tensors import pack_texts, parameter, read_cells

JSON_LENGTH = "inference-header-content-length"
"""The header that says where the JSON ends and the binary tensors begin."""


def describe(name: str, scorer: Scorer) -> dict[str, Any]:
    classes = [len(scorer.model.classes)]
    return {
        "name": name,
        "versions": [scorer.version],
        "platform": "fedmosaic",
        "inputs": [
            {"name": column.name, "datatype": "FP64" if column.type == "number" else "BYTES", "shape": [-1]}
            for column in scorer.model.data_schema.columns
        ],
        "outputs": [
            {"name": output, "datatype": datatype, "shape": [-1, *classes * (output == "probabilities")]}
            for output, datatype in OUTPUTS.items()
        ],
        "properties": {"method": scorer.model.method, **_classes(scorer)},
    }


def _classes(scorer: Scorer) -> dict[str, str]:
    """As JSON in a string, since the protocol has no lists among properties and parameters."""
    return {"classes": orjson.dumps(scorer.model.classes).decode()}


class Inference:
    """One request, checked, and the way to answer it."""

    def __init__(self, name: str, scorer: Scorer, body: bytes, json_length: str | None) -> None:
        end = len(body) if json_length is None else _json_end(json_length, len(body))
        request = parse_request(body[:end])
        self._name, self._scorer, self._id = name, scorer, request.get("id")
        if self._id is not None and type(self._id) is not str:
            raise InputError("'id' must be a string.")
        self._outputs = _wanted(request)
        self.rows = _rows(scorer, request.get("inputs"), memoryview(body)[end:])

    def answer(self, verdicts: Verdicts) -> tuple[bytes, dict[str, str]]:
        outputs, tails = [], []
        for name, binary in self._outputs.items():
            values = self._scorer.output(name, verdicts)
            output: dict[str, Any] = {"name": name, "datatype": OUTPUTS[name], "shape": values.shape}
            if name == "probabilities":
                output["parameters"] = _classes(self._scorer)
            if binary:
                tails.append(pack_texts(values.tolist()) if name == "prediction" else values.tobytes())
                output.setdefault("parameters", {})["binary_data_size"] = len(tails[-1])
            else:
                output["data"] = values.tolist() if name == "prediction" else values.ravel()
            outputs.append(output)
        answer = {"model_name": self._name, "model_version": self._scorer.version, "outputs": outputs}
        if self._id is not None:
            answer["id"] = self._id
        head = orjson.dumps(answer, option=orjson.OPT_SERIALIZE_NUMPY)
        if not tails:
            return head, {"content-type": "application/json"}
        headers = {"content-type": "application/octet-stream", JSON_LENGTH: str(len(head))}
        return b"".join([head, *tails]), headers


def _json_end(header: str, size: int) -> int:
    if not header.isdecimal() or len(header) > 20 or int(header) > size:
        raise InputError("Inference-Header-Content-Length must be the length of the JSON within the body.")
    return int(header)


def _wanted(request: dict[str, Any]) -> dict[str, bool]:
    """Each output that is asked for, and whether in binary."""
    binary, outputs = bool(parameter(request, "binary_data_output")), request.get("outputs")
    if outputs is None or outputs == []:
        return dict.fromkeys(OUTPUTS, binary)
    if type(outputs) is not list or any(type(output) is not dict for output in outputs):
        raise InputError("'outputs' must be a list of objects, each with a 'name'.")
    return {check_output(one.get("name")): bool(parameter(one, "binary_data", binary)) for one in outputs}


def _rows(scorer: Scorer, tensors: object, tail: memoryview) -> Rows:
    if type(tensors) is not list:
        raise InputError("'inputs' must be a list with one tensor for each column.")
    columns: dict[str, Cells] = {}
    rows = 0
    for tensor in tensors:
        if type(tensor) is not dict or type(name := tensor.get("name")) is not str:
            raise InputError("Each of the 'inputs' must be an object with a 'name'.")
        raw = None
        if "parameters" in tensor and (size := parameter(tensor, "binary_data_size")) is not None:
            if type(size) is not int or not 0 <= size <= len(tail):
                raise InputError(f"The 'binary_data_size' of {name!r:.80} does not fit the body.")
            raw, tail = tail[:size], tail[size:]
        if (column := scorer.inputs.find(name)) is None:
            continue
        if column.name in columns:
            raise InputError(f"{column.name!r} is among the 'inputs' twice. Send it once.")
        cells = read_cells(tensor, raw)
        if columns and len(cells) != rows:
            raise InputError(f"{name!r} has {len(cells)} rows, but {next(iter(columns))!r} has {rows}.")
        if column.type == "category" and type(cells) is list:
            _check_categories(column, cells, tensor["datatype"])
        columns[column.name], rows = cells, len(cells)
    if tail:
        raise InputError("The body is longer than its inputs' 'binary_data_size' says.")
    return scorer.inputs.rows(columns, rows)


def _check_categories(column: Column, cells: Cells, datatype: str) -> None:
    kinds = set(map(type, cells))
    if list in kinds:
        raise InputError(f"{column.name!r} holds a list. Send one value for each row.")
    if datatype != "BYTES" and str in kinds:
        raise InputError(f"{column.name!r} takes text, but its datatype is {datatype}. Send it as BYTES.")
