"""Real-to-sim: reading a robot's logs, measuring how the simulator differs, and closing that gap."""
