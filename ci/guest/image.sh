# shellcheck shell=bash
# The guest's kernel and initramfs, in $BUILD/guest. Their packages are unpacked, not installed.

GUEST=$BUILD/guest
GUEST_MODULES=(virtio_pci virtio_console virtio_blk virtio_net e1000e 9pnet_virtio 9p overlay ext4
	crc32c_generic vfio-pci vfio_iommu_type1 wireguard tun nf_tables sch_ingress cls_bpf 8021q
	xfrm_user esp4 seqiv echainiv gcm ghash_generic ctr authencesn cbc chacha20poly1305
	chacha_generic poly1305_generic drbg sha512_generic vmxnet3 8139cp bonding bridge)

# unpack_guest_packages FOLDER: with package lists of its own, which are fresh and need no root.
unpack_guest_packages() {
	local apt=$1/apt kernel package
	mkdir -p "$apt"/{lists/partial,cache}
	# The system's hooks would act on the system's state.
	printf '#clear APT::Update::%s;\n' Pre-Invoke Post-Invoke Post-Invoke-Success >"$apt/apt.conf"
	local options=(-qq -c "$apt/apt.conf" -o Acquire::Retries=3 -o Acquire::Languages=none
		-o "Dir::State::lists=$apt/lists" -o "Dir::Cache=$apt/cache")
	apt-get "${options[@]}" update || say "Not every package list could be updated; going on"
	kernel=$(apt-cache "${options[@]}" depends linux-image-amd64 |
		sed -n 's/^ *Depends: \(linux-image-.*\)/\1/p')
	[[ -n $kernel ]] || die "apt has no Debian kernel for the guest."

	say "Fetching $kernel into $GUEST"
	(cd "$apt" && apt-get "${options[@]}" download "$kernel" busybox-static)
	for package in "$apt"/*.deb; do
		dpkg-deb --extract "$package" "$1"
	done
	# Debian 13 has these under usr.
	[[ -d $1/lib/modules ]] || ln -s usr/lib "$1/lib"
	[[ -d $1/bin ]] || ln -s usr/bin "$1/bin"
}

# copy_guest_modules FROM TO: the wanted modules and all that they need, uncompressed.
copy_guest_modules() {
	local version module
	version=$(basename "$1"/lib/modules/*)
	mkdir -p "$2/lib/modules/$version"
	depmod --basedir "$1" "$version"
	modprobe --dirname "$1" --set-version "$version" --config /dev/null --show-depends \
		--all "${GUEST_MODULES[@]}" | sed -n 's/^insmod \(.*[^ ]\) *$/\1/p' | sort -u |
		while read -r module; do
			xz --decompress --stdout --force "$module" \
				>"$2/lib/modules/$version/$(basename "$module" .xz)"
		done
	cp "$1/lib/modules/$version"/modules.{order,builtin*} "$2/lib/modules/$version"
	depmod --basedir "$2" "$version"
}

build_guest_image() {
	local inputs unpacked=$GUEST/unpacked initramfs=$GUEST/initramfs
	inputs=$(cat ci/guest/image.sh ci/guest/init.sh | sha256sum)
	stamp_is "$GUEST/image.stamp" "$inputs" && return 0
	rm -rf "$GUEST"
	unpack_guest_packages "$unpacked"
	copy_guest_modules "$unpacked" "$initramfs"
	install -D "$unpacked/bin/busybox" "$initramfs/bin/busybox"
	install ci/guest/init.sh "$initramfs/init"
	(cd "$initramfs" && find . | bin/busybox cpio -o -H newc -R 0:0) >"$GUEST/initramfs.cpio"
	cp "$unpacked"/boot/vmlinuz-* "$GUEST/vmlinuz"
	rm -rf "$unpacked" "$initramfs"
	echo "$inputs" >"$GUEST/image.stamp"
}
