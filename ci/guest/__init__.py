"""A QEMU guest with an emulated IOMMU and emulated NICs, and the tests that need one."""
