"""UNSW-NB15: the training and testing files, and the raw files, which name columns otherwise."""

from floodwatch.tables.layout import (
    Label,
    Layout,
    Role,
    by_name,
    flag_labels,
    header,
    spelling,
    with_role,
)

_NORMAL = Label("Normal", "Normal", benign=True)
_ATTACKS = by_name(
    Label(name, name)
    for name in header(
        "Analysis, Backdoor, DoS, Exploits, Fuzzers, Generic, Reconnaissance, Shellcode, Worms"
    )
) | {spelling("Backdoors"): Label("Backdoor", "Backdoor")}
_LABELS = _ATTACKS | {spelling("Normal"): _NORMAL} | flag_labels(_NORMAL)
_ROLES = (
    with_role(Role.CATEGORY, "proto, service, state")
    # TCP's first sequence numbers are random, and would hide that two flows are the same.
    | with_role(Role.IDENTIFIER, "id, stcpb, dtcpb")
    | with_role(Role.LABEL, "attack_cat, label, Label")
)
_HOST_DISTANCE = "follows the TTL, which tells the testbed's attacking hosts from its normal ones"
_LEAKS = dict.fromkeys(header("sttl, dttl, ct_state_ttl"), _HOST_DISTANCE)
_RAW = header(
    """srcip, sport, dstip, dsport, proto, state, dur, sbytes, dbytes, sttl, dttl, sloss, dloss,
    service, Sload, Dload, Spkts, Dpkts, swin, dwin, stcpb, dtcpb, smeansz, dmeansz, trans_depth,
    res_bdy_len, Sjit, Djit, Stime, Ltime, Sintpkt, Dintpkt, tcprtt, synack, ackdat,
    is_sm_ips_ports, ct_state_ttl, ct_flw_http_mthd, is_ftp_login, ct_ftp_cmd, ct_srv_src,
    ct_srv_dst, ct_dst_ltm, ct_src_ltm, ct_src_dport_ltm, ct_dst_sport_ltm, ct_dst_src_ltm,
    attack_cat, Label"""
)

UNSW_NB15 = Layout(
    name="unsw_nb15",
    forms=(
        header(
            """id, dur, proto, service, state, spkts, dpkts, sbytes, dbytes, rate, sttl, dttl,
            sload, dload, sloss, dloss, sinpkt, dinpkt, sjit, djit, swin, stcpb, dtcpb, dwin,
            tcprtt, synack, ackdat, smean, dmean, trans_depth, response_body_len, ct_srv_src,
            ct_state_ttl, ct_dst_ltm, ct_src_dport_ltm, ct_dst_sport_ltm, ct_dst_src_ltm,
            is_ftp_login, ct_ftp_cmd, ct_flw_http_mthd, ct_src_ltm, ct_srv_dst, is_sm_ips_ports,
            attack_cat, label"""
        ),
    ),
    roles=_ROLES,
    label_columns=(("attack_cat",), ("label",)),
    labels=_LABELS,
    leaks=_LEAKS,
)

UNSW_NB15_RAW = Layout(
    name="unsw_nb15_raw",
    forms=(_RAW,),
    headerless=_RAW,
    roles=_ROLES
    | with_role(Role.ADDRESS, "srcip, dstip")
    | with_role(Role.PORT, "sport, dsport")
    | with_role(Role.CLOCK, "Stime, Ltime"),
    # Normal rows have an empty category, so the flag tells them from rows that lost theirs.
    label_columns=(("attack_cat", "Label"), ("attack_cat",), ("Label",)),
    labels=_LABELS
    | {spelling(name, "1"): label for name, label in _ATTACKS.items()}
    | {spelling(*cells): _NORMAL for cells in (("", "0"), ("Normal", "0"), ("",))},
    leaks=_LEAKS,
)
