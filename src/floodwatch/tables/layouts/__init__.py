"""The published datasets. To add one, declare its layout and list it here."""

from floodwatch.tables.layouts.bot_iot import BOT_IOT
from floodwatch.tables.layouts.cic_ids2017 import CIC_IDS2017
from floodwatch.tables.layouts.ciciot2023 import FIRST_EDITION, LATER_EDITION
from floodwatch.tables.layouts.ton_iot import TON_IOT
from floodwatch.tables.layouts.unsw_nb15 import UNSW_NB15, UNSW_NB15_RAW

LAYOUTS = {
    layout.name: layout
    for layout in (
        FIRST_EDITION,
        LATER_EDITION,
        BOT_IOT,
        TON_IOT,
        UNSW_NB15,
        UNSW_NB15_RAW,
        CIC_IDS2017,
    )
}
