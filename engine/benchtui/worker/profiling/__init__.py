"""What profiling shares between the frameworks.

A framework watches one eager step, and writes down each operation and what fed it. All figures
are worked out here from that recording, so they mean the same on every framework.
"""
