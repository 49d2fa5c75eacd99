#ifndef TALKMAP_TESTS_FLIGHT_RECORDING_H
#define TALKMAP_TESTS_FLIGHT_RECORDING_H

#include "base/varint.h"

/* One chunk in JFR's format, with 1,000 ticks a second. The caller frees its `data`. It holds:
 * - three CPU samples in Shop.main, shop/Cart.total; one whose stack is truncated; one with no stack; and a stale one;
 * - 4,096 bytes of `byte[]`, allocated in Cart.total;
 * - 250 ticks' wait there for a Cart's monitor, and 900 parked on a Cart, which is no lock. */
struct encoding flight_recording_build(void);

#endif
