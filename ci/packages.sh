# shellcheck shell=bash
# The Debian packages that each job needs. The names hold for Debian 12 and 13.

# libdpdk-dev depends on every DPDK driver, memif included.
declare -A PACKAGES=(
	[compile]="gcc libc6-dev meson ninja-build pkgconf libdpdk-dev libsodium-dev libb2-dev
		libmnl-dev libjansson-dev libcap-dev libipsec-mb-dev libpcap-dev bzip2 make"
	[python]="python3 python3-venv ca-certificates"
	[node]="nodejs npm"
	[run]="iproute2 nftables wireguard-tools"
	# Both releases carry LLVM 19, so both format and judge the C alike.
	[format]="clang-format-19"
	[lint]="clang-tidy-19 libclang-rt-19-dev shellcheck"
	[unit]="libcmocka-dev libsimde-dev valgrind"
	[bench]="libssl-dev"
	[fuzz]="clang-19 libclang-rt-19-dev llvm-19"
	[lab]="wireguard-go iperf3 iputils-ping ethtool procps"
	[rivals]="openvpn"
	[system]="tcpdump traceroute chromium-headless-shell fonts-dejavu-core busybox rauc
		squashfs-tools openssl qemu-system-x86 ovmf"
	[emulate]="qemu-system-x86 ovmf busybox"
	[image]="openssh-client fdisk mtools"
	[guest]="qemu-system-x86 kmod e2fsprogs xz-utils"
	[next-dpdk]="debian-archive-keyring"
)

# install_packages JOB...: installs those of the jobs' packages that are missing.
install_packages() {
	local job package installed missing=()
	command -v dpkg-query >/dev/null ||
		die "Set-up needs Debian 12 or 13; elsewhere, see docs/development.md."
	installed=$(dpkg-query --show --showformat='${db:Status-Status} ${Package}\n')
	for job in "$@"; do
		for package in ${PACKAGES[$job]}; do
			grep -qxF "installed $package" <<<"$installed" || missing+=("$package")
		done
	done
	((${#missing[@]} > 0)) || return 0

	need_root "Installing ${missing[*]}"
	say "Installing Debian packages: ${missing[*]}"
	# sudo clears the environment, and with it the proxy that apt may need.
	local apt=("${AS_ROOT[@]}" env DEBIAN_FRONTEND=noninteractive
		${http_proxy:+"http_proxy=$http_proxy"} ${https_proxy:+"https_proxy=$https_proxy"}
		apt-get -q -o DPkg::Lock::Timeout=300 -o Acquire::Retries=3)
	# One broken third-party source fails the update, yet Debian's own lists are fetched.
	"${apt[@]}" update </dev/null || say "Not every package list could be updated; going on"
	# Without recommends: wireguard-tools would bring a kernel.
	"${apt[@]}" install --yes --no-install-recommends --no-remove "${missing[@]}" </dev/null
}

update_package_lists() {
	need_root "Updating the package lists"
	"${AS_ROOT[@]}" env ${http_proxy:+"http_proxy=$http_proxy"} \
		${https_proxy:+"https_proxy=$https_proxy"} apt-get -q update </dev/null || true
}

# Leaves prometheus and promtool in $BUILD/tools. The server's package would start a service if it
# were installed, so it is unpacked. Debian 13 has promtool in a package of its own.
unpack_promtool() {
	local tools=$BUILD/tools packages=(prometheus) archive
	[[ ! -x $tools/prometheus || ! -x $tools/promtool ]] || return 0
	say "Unpacking Debian's Prometheus into $tools"
	[[ -n $(apt-cache madison prometheus) ]] || update_package_lists
	[[ -z $(apt-cache madison promtool) ]] || packages+=(promtool)
	rm -rf "$tools/download"
	mkdir -p "$tools/download"
	(cd "$tools/download" && apt-get -qq -o Acquire::Retries=3 download "${packages[@]}")
	for archive in "$tools"/download/*.deb; do
		dpkg-deb --extract "$archive" "$tools/download"
	done
	mv "$tools"/download/usr/bin/{prometheus,promtool} "$tools"
	rm -rf "$tools/download"
}
