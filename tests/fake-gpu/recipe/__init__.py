"""How the simulator is built."""
