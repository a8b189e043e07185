"""Connects the kernel to the layers above it. Every store is made here, so that no event goes unheard."""

import time

from gateway.config.root import Config
from gateway.measures import listening as measures
from gateway.notices import listening as notices
from gateway.notices import summaries
from gateway.store.store import Clock, Store
from gateway.store.transaction import Wiring

WIRING = Wiring(listeners=(notices.on_event, measures.on_event), fits_in_notice=summaries.fits_in_notice)


def new_store(config: Config, clock: Clock = time.time) -> Store:
    """Opens the config's database, and migrates it if it is of an earlier version. The caller closes it."""
    return Store(config, WIRING, clock)
