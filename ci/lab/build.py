"""Where the programs under test are."""

import os
from pathlib import Path

BUILD = Path(os.environ.get("PENSTOCK_BUILD") or Path(__file__).parents[2] / "build").resolve()
PENSTOCK = BUILD / "bin/penstock"
RELEASE_DATAPLANE = BUILD / "bin/penstockd"
SANITIZED_DATAPLANE = BUILD / "sanitize/penstockd"
MEMIF_BRIDGE = BUILD / "release/tools/memif_bridge/memif-bridge"
CHARON = BUILD / "strongswan/bin/charon"
SWANCTL = BUILD / "strongswan/bin/swanctl"
