# A project of its own: it has another licence than penstockd, and needs no DPDK.
project('penstock-strongswan', 'c',
  version: '0.2.0',
  license: 'GPL-2.0-or-later',
  meson_version: '>=1.0',
  default_options: ['c_std=gnu11', 'warning_level=2', 'buildtype=debugoptimized'])

source = get_option('strongswan_source')
assert(source != '', 'Set strongswan_source to a configured source tree of strongSwan.')

# charon has the symbols, so nothing of strongSwan is linked.
shared_module('strongswan-penstock',
  'admission.c', 'identities.c', 'jail.c', 'key_socket.c', 'offers.c', 'plugin.c', 'psks.c',
  'receivers.c', 'rekeys.c', 'reports.c', 'sas.c', 'sockets.c',
  c_args: ['-D_GNU_SOURCE', '-include', source / 'config.h',
           '-isystem', source / 'src/libstrongswan', '-isystem', source / 'src/libcharon',
           '-Wshadow', '-Wmissing-prototypes', '-Wno-unused-parameter',
           # strongSwan adds conversions to printf.
           '-Wno-format',
           '-fstack-protector-strong'],
  link_args: '-Wl,-z,relro,-z,now',
  gnu_symbol_visibility: 'hidden',
  dependencies: dependency('jansson'),
  install: true, install_dir: get_option('plugin_dir'))
