"""The public data sets as data frames with a `class` column, whose benign class is `normal`.

Columns that give the answer away are dropped here, so that we and the peers see the same features.
"""

import gzip
import io
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd

LABEL = "class"
BENIGN = "normal"
AIT_NETWORKS = "fox", "harrison", "russellmitchell", "santos", "shaw", "wardbeck", "wheeler", "wilson"


def unsw(data: Path) -> pd.DataFrame:
    frame = pd.read_csv(data / "unsw-nb15.csv.gz", encoding="utf-8-sig").drop(columns=["id", "label"])
    return _labelled(frame, "attack_cat", ["Normal"])


def rt_iot(data: Path) -> pd.DataFrame:
    frame = pd.read_csv(data / "rt-iot2022.zip", index_col=0).drop(columns=["id.orig_p", "id.resp_p"])
    return _labelled(frame.drop_duplicates(), "Attack_type", ["Thing_Speak", "MQTT_Publish", "Wipro_bulb"])


def iot23(data: Path) -> pd.DataFrame:
    header = (
        "ts uid orig_h orig_p resp_h resp_p proto service duration orig_bytes resp_bytes conn_state "
        "local_orig local_resp missed_bytes history orig_pkts orig_ip_bytes resp_pkts resp_ip_bytes "
        "tunnel_parents label detailed"
    )
    names = header.split()
    frame = pd.read_csv(data / "iot23-conn.log.labeled.gz", sep=r"\s+", comment="#", names=names)
    for name in "duration", "orig_bytes", "resp_bytes":
        frame[name] = pd.to_numeric(frame[name], errors="coerce")
    unused = ["ts", "uid", "orig_h", "resp_h", "local_orig", "local_resp", "tunnel_parents", "label"]
    return _labelled(frame.drop(columns=unused), "detailed", ["-"])


def ait(data: Path, network: str = "santos") -> pd.DataFrame:
    """One network's alerts."""
    with zipfile.ZipFile(data / "ait-ads.zip") as archive:
        frame = pd.read_csv(io.BytesIO(archive.read(f"alerts_csv/{network}_alerts.txt")))
    return _labelled(frame[["name", "short", "event_label"]], "event_label", ["-"])


def mnist(data: Path) -> pd.DataFrame:
    """The 10,000 test images. No digit is benign."""

    def read(name: str, header: int) -> np.ndarray:
        content = gzip.decompress((data / "mnist" / f"t10k-{name}-ubyte.gz").read_bytes())
        return np.frombuffer(content, np.uint8, offset=header)

    pixels = pd.DataFrame(read("images-idx3", 16).reshape(-1, 784)).add_prefix("pixel")
    return pixels.assign(**{LABEL: read("labels-idx1", 8)})


def _labelled(frame: pd.DataFrame, label: str, benign: list[str]) -> pd.DataFrame:
    frame = frame.rename(columns={label: LABEL})
    frame[LABEL] = frame[LABEL].where(~frame[LABEL].isin(benign), BENIGN)
    return frame[frame.groupby(LABEL)[LABEL].transform("size") >= 40].reset_index(drop=True)


DATASETS = {"UNSW-NB15": unsw, "RT-IoT2022": rt_iot, "IoT-23": iot23, "AIT": ait}
