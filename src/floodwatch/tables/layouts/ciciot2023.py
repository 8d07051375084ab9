"""CICIoT2023. Its two editions share column names but not meanings, so they are two layouts."""

from floodwatch.tables.layout import Label, Layout, Role, by_name, header, spelling
from floodwatch.traffic.columns import LINK_COLUMNS

TEN_DDOS_TYPES = tuple(
    f"DDoS-{kind}"
    for kind in header(
        """ICMP_Flood, UDP_Flood, TCP_Flood, PSHACK_Flood, SYN_Flood, RSTFINFlood,
        SynonymousIP_Flood, ICMP_Fragmentation, UDP_Fragmentation, ACK_Fragmentation"""
    )
)
_ATTACKS = {
    "DDoS": (*TEN_DDOS_TYPES, "DDoS-HTTP_Flood", "DDoS-SlowLoris"),
    "DoS": header("DoS-HTTP_Flood, DoS-SYN_Flood, DoS-TCP_Flood, DoS-UDP_Flood"),
    "Mirai": header("Mirai-greeth_flood, Mirai-greip_flood, Mirai-udpplain"),
    "Recon": header(
        "Recon-HostDiscovery, Recon-OSScan, Recon-PingSweep, Recon-PortScan, VulnerabilityScan"
    ),
    "Spoofing": header("DNS_Spoofing, MITM-ArpSpoofing"),
    "Web": header(
        "Backdoor_Malware, BrowserHijacking, CommandInjection, SqlInjection, Uploading_Attack, XSS"
    ),
    "BruteForce": header("DictionaryBruteForce"),
}
_BENIGN = Label("BenignTraffic", "Benign", benign=True)
_LABELS = by_name(
    Label(name, category) for category, names in _ATTACKS.items() for name in names
) | {spelling(name): _BENIGN for name in ("BenignTraffic", "Benign", "Benign_Final")}

_WINDOW_SIZE = "follows the window's size, which is 100 packets for floods and 10 for the rest"

FIRST_EDITION = Layout(
    name="ciciot2023",
    forms=(
        header(
            """flow_duration, Header_Length, Protocol Type, Duration, Rate, Srate, Drate,
            fin_flag_number, syn_flag_number, rst_flag_number, psh_flag_number, ack_flag_number,
            ece_flag_number, cwr_flag_number, ack_count, syn_count, fin_count, urg_count,
            rst_count, HTTP, HTTPS, DNS, Telnet, SMTP, SSH, IRC, TCP, UDP, DHCP, ARP, ICMP, IPv,
            LLC, Tot sum, Min, Max, AVG, Std, Tot size, IAT, Number, Magnitue, Radius, Covariance,
            Variance, Weight, label"""
        ),
    ),
    roles={"label": Role.LABEL},
    label_columns=(("label",),),
    labels=_LABELS,
    leaks={
        "IAT": "holds the capture clock, and each attack was captured at its own time",
        "Number": _WINDOW_SIZE,
        "Weight": _WINDOW_SIZE,
    },
)

LATER_EDITION = Layout(
    name="ciciot2023_later",
    forms=((*LINK_COLUMNS, "Label"),),
    roles={"Label": Role.LABEL},
    label_columns=(("Label",),),
    labels=_LABELS,
    leaks=dict.fromkeys(
        header("Number, Tot sum, ack_count, syn_count, fin_count, rst_count"), _WINDOW_SIZE
    ),
    labelled_by_path=True,
    square_of=("Variance", "Std"),
)
