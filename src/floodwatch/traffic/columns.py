"""The names of the window features."""

# As CICIoT2023's later edition names and orders them.
LINK_COLUMNS = (
    *("Header_Length", "Protocol Type", "Time_To_Live", "Rate"),
    *(f"{flag}_flag_number" for flag in ("fin", "syn", "rst", "psh", "ack", "ece", "cwr")),
    *("ack_count", "syn_count", "fin_count", "rst_count"),
    *("HTTP", "HTTPS", "DNS", "Telnet", "SMTP", "SSH", "IRC"),
    *("TCP", "UDP", "DHCP", "ARP", "ICMP", "IGMP", "IPv", "LLC"),
    *("Tot sum", "Min", "Max", "AVG", "Std", "Tot size", "IAT", "Number", "Variance"),
)
LINK_WINDOW = 100

# Of consecutive packets of one protocol to one target. Those from `syn` on are shares of them.
TARGET_COLUMNS = (
    *("protocol", "rate", "payload_mean", "payload_deviation", "payload_min", "payload_max"),
    *("sources", "top_source_share", "source_ports", "top_source_port_share"),
    *("target_ports", "top_target_port_share", "flows", "top_flow_share", "payload_sizes", "ttls"),
    *("syn", "syn_ack", "reset", "fin", "push", "no_ack", "tcp_options", "empty"),
    *(
        "fragments",
        "echo_requests",
        "echo_replies",
        "from_dns",
        "from_service",
        "to_service",
        "from_itself",
    ),
    *("new_flows", "solicited", "answered", "completed_handshakes", "long_flows"),
)
TARGET_WINDOW = 64
PACKETS_BY = {"link": LINK_WINDOW, "target": TARGET_WINDOW}
COLUMNS_BY = {"link": LINK_COLUMNS, "target": TARGET_COLUMNS}
