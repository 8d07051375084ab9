"""Capture files: pcap and pcapng to packet records, and back."""
