PENSTOCK_PROJECT = $(BR2_EXTERNAL_PENSTOCK_PATH)/..

define PENSTOCK_COPY_LICENSE
	cp $(PENSTOCK_PROJECT)/LICENSE $(@D)
endef

include $(sort $(wildcard $(BR2_EXTERNAL_PENSTOCK_PATH)/package/*/*.mk))

# All of DPDK would take longer to build than the rest of the image.
PENSTOCK_DPDK_NICS = bnxt e1000 ena i40e iavf ice igc ixgbe virtio vmxnet3
PENSTOCK_DPDK_DRIVERS = \
	bus/pci bus/vdev mempool/ring common/iavf net/bonding \
	$(addprefix net/,$(PENSTOCK_DPDK_NICS))
DPDK_CONF_OPTS += \
	-Ddisable_apps='*' \
	-Ddisable_libs=gpudev,graph,node,pdump,pipeline,port,power,table,vhost \
	-Denable_drivers=$(subst $(space),$(comma),$(strip $(PENSTOCK_DPDK_DRIVERS)))

# Code that is not there cannot be reached by a hostile packet.
STRONGSWAN_CONF_OPTS += --disable-ikev1

# Buildroot has no option for AMD's microcode.
LINUX_FIRMWARE_FILES += amd-ucode/*.bin
LINUX_FIRMWARE_ALL_LICENSE_FILES += LICENSE.amd-ucode

define PENSTOCK_CHECK_KERNEL_OPTIONS
	$(BR2_EXTERNAL_PENSTOCK_PATH)/board/check-options.sh $(LINUX_KCONFIG_FILE) $(@D)/.config
endef
LINUX_PRE_BUILD_HOOKS += PENSTOCK_CHECK_KERNEL_OPTIONS

# Now, and not after an hour's build.
ifeq ($(BR_BUILDING):$(filter-out all,$(MAKECMDGOALS)),y:)
# Kconfig drops a package silently when the toolchain does not suit it.
ifneq ($(BR2_PACKAGE_PENSTOCK),y)
$(error The image would lack Penstock: see what it needs under External options in `make menuconfig`)
endif
ifeq ($(and $(wildcard $(PENSTOCK_SIGNING_KEY)),$(wildcard $(PENSTOCK_SIGNING_CERTIFICATE))),)
$(error Set PENSTOCK_SIGNING_KEY and PENSTOCK_SIGNING_CERTIFICATE, as docs/image.md says)
endif
endif
