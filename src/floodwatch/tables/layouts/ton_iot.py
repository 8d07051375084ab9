"""ToN-IoT's network flows, with or without their clock."""

from floodwatch.tables.layout import Label, Layout, Role, by_name, flag_labels, header, with_role

_NORMAL = Label("normal", "normal", benign=True)
_ATTACKS = header("backdoor, ddos, dos, injection, mitm, password, ransomware, scanning, xss")

TON_IOT = Layout(
    name="ton_iot",
    forms=(
        header(
            """ts, src_ip, src_port, dst_ip, dst_port, proto, service, duration, src_bytes,
            dst_bytes, conn_state, missed_bytes, src_pkts, src_ip_bytes, dst_pkts, dst_ip_bytes,
            dns_query, dns_qclass, dns_qtype, dns_rcode, dns_AA, dns_RD, dns_RA, dns_rejected,
            ssl_version, ssl_cipher, ssl_resumed, ssl_established, ssl_subject, ssl_issuer,
            http_trans_depth, http_method, http_uri, http_version, http_request_body_len,
            http_response_body_len, http_status_code, http_user_agent, http_orig_mime_types,
            http_resp_mime_types, weird_name, weird_addl, weird_notice, label, type"""
        ),
    ),
    roles=with_role(
        Role.CATEGORY,
        """proto, service, conn_state, dns_AA, dns_RD, dns_RA, dns_rejected, ssl_version,
        ssl_cipher, ssl_resumed, ssl_established, http_method, http_version, http_orig_mime_types,
        http_resp_mime_types, weird_name, weird_addl, weird_notice""",
    )
    | with_role(Role.ADDRESS, "src_ip, dst_ip")
    | with_role(Role.PORT, "src_port, dst_port")
    | with_role(Role.CLOCK, "ts")
    # These name the testbed's hosts, pages and tools, as an address does.
    | with_role(Role.IDENTIFIER, "dns_query, ssl_subject, ssl_issuer, http_uri, http_user_agent")
    | with_role(Role.LABEL, "label, type"),
    label_columns=(("type",), ("label",)),
    labels=by_name([_NORMAL, *(Label(name, name) for name in _ATTACKS)]) | flag_labels(_NORMAL),
)
