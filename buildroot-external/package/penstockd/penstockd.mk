################################################################################
#
# penstockd
#
################################################################################

PENSTOCKD_SITE = $(PENSTOCK_PROJECT)/dataplane
PENSTOCKD_SITE_METHOD = local
PENSTOCKD_LICENSE = BSD-3-Clause
PENSTOCKD_LICENSE_FILES = LICENSE
PENSTOCKD_POST_RSYNC_HOOKS += PENSTOCK_COPY_LICENSE
PENSTOCKD_DEPENDENCIES = dpdk intel-ipsec-mb jansson libb2 libcap libmnl libpcap libsodium
PENSTOCKD_CONF_OPTS = -Dtests=disabled -Dbenchmarks=disabled
# The cipher's lanes are written to be unrolled.
PENSTOCKD_CFLAGS = $(TARGET_CFLAGS) -O3

$(eval $(meson-package))
