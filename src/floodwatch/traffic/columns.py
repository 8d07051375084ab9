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
