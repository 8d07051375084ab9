"""The published datasets. To add one, declare its layout in this folder and list it here."""

from floodwatch.plugins import load
from floodwatch.tables.layout import Layout

_DECLARED = (
    "ciciot2023.FIRST_EDITION",
    "ciciot2023.LATER_EDITION",
    "bot_iot.BOT_IOT",
    "ton_iot.TON_IOT",
    "unsw_nb15.UNSW_NB15",
    "unsw_nb15.UNSW_NB15_RAW",
    "cic_ids2017.CIC_IDS2017",
)
_layouts: list[Layout] = [load(f"{__name__}.{path}") for path in _DECLARED]
LAYOUTS = {layout.name: layout for layout in _layouts}
