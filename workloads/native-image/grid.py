"""Keeps PowSyBl's native image busy converting a power grid for SECONDS of CPU time."""

import importlib.util
import sys
import time

# The package itself needs pandas; its extension module needs nothing.
sys.path += importlib.util.find_spec("pypowsybl").submodule_search_locations
import _pypowsybl as powsybl

network = powsybl.create_network("ieee300", "", False)
print("ready", flush=True)
end = time.process_time() + float(sys.argv[1])
while time.process_time() < end:
    for form, name in ("XIIDM", "grid.xiidm"), ("JIIDM", "grid.jiidm"):
        text = powsybl.save_network_to_string(network, form, {}, None)
        powsybl.load_network_from_string(name, text, {}, [], None, False)
