"""BoT-IoT: the full files, the 5% subset, the ten best features and the per-attack exports."""

from floodwatch.tables.layout import Label, Layout, Role, flag_labels, header, spelling, with_role

_KINDS = {
    "DDoS": ("HTTP", "TCP", "UDP"),
    "DoS": ("HTTP", "TCP", "UDP"),
    "Reconnaissance": ("OS_Fingerprint", "Service_Scan"),
    "Theft": ("Data_Exfiltration", "Keylogging"),
}
_NORMAL = Label("Normal", "Normal", benign=True)
_FULL = header(
    """pkSeqID, stime, flgs, proto, saddr, sport, daddr, dport, pkts, bytes, state, ltime, seq,
    dur, mean, stddev, smac, dmac, sum, min, max, soui, doui, sco, dco, spkts, dpkts, sbytes,
    dbytes, rate, srate, drate, attack, category, subcategory"""
)

BOT_IOT = Layout(
    name="bot_iot",
    forms=(
        _FULL,
        (*_FULL[1:], "dir", "srcid", "record"),
        header(
            """pkSeqID, stime, flgs, flgs_number, proto, proto_number, saddr, sport, daddr, dport,
            pkts, bytes, state, state_number, ltime, seq, dur, mean, stddev, sum, min, max, spkts,
            dpkts, sbytes, dbytes, rate, srate, drate, TnBPSrcIP, TnBPDstIP, TnP_PSrcIP,
            TnP_PDstIP, TnP_PerProto, TnP_Per_Dport, AR_P_Proto_P_SrcIP, AR_P_Proto_P_DstIP,
            N_IN_Conn_P_DstIP, N_IN_Conn_P_SrcIP, AR_P_Proto_P_Sport, AR_P_Proto_P_Dport,
            Pkts_P_State_P_Protocol_P_DestIP, Pkts_P_State_P_Protocol_P_SrcIP, attack, category,
            subcategory"""
        ),
        header(
            """pkSeqID, proto, saddr, sport, daddr, dport, seq, stddev, N_IN_Conn_P_SrcIP, min,
            state_number, mean, N_IN_Conn_P_DstIP, drate, srate, max, attack, category,
            subcategory"""
        ),
    ),
    headerless=_FULL,
    roles=with_role(Role.CATEGORY, "flgs, proto, state, dir")
    | with_role(Role.ADDRESS, "saddr, daddr")
    | with_role(Role.PORT, "sport, dport")
    | with_role(Role.CLOCK, "stime, ltime")
    | with_role(Role.IDENTIFIER, "pkSeqID, seq, smac, dmac, soui, doui, sco, dco, srcid, record")
    | with_role(Role.LABEL, "attack, category, subcategory"),
    label_columns=(("category", "subcategory"), ("category",), ("attack",)),
    labels={
        spelling(category, kind): Label(f"{category}-{kind}", category)
        for category, kinds in _KINDS.items()
        for kind in kinds
    }
    | {spelling(category): Label(category, category) for category in _KINDS}
    | {spelling("Normal", "Normal"): _NORMAL, spelling("Normal"): _NORMAL}
    | flag_labels(_NORMAL),
)
