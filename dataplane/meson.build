project('penstockd', 'c',
  version: '0.2.0',
  license: 'BSD-3-Clause',
  meson_version: '>=1.0',
  default_options: ['c_std=gnu11', 'warning_level=2', 'buildtype=debugoptimized',
                    'optimization=3', 'b_pie=true', 'b_lundef=false'])

cc = meson.get_compiler('c')
add_project_arguments(
  '-D_GNU_SOURCE', '-DALLOW_EXPERIMENTAL_API',
  '-DPENSTOCK_VERSION="@0@"'.format(meson.project_version()),
  '-Wshadow', '-Wmissing-prototypes', '-Wvla', '-Wno-unused-parameter',
  # Packet bytes are read through header structures.
  '-fno-strict-aliasing',
  # Prefetching for a write; a CPU that lacks it ignores it.
  '-mprfchw',
  '-fstack-protector-strong', '-fstack-clash-protection',
  language: 'c')
if get_option('slow_stage')
  add_project_arguments('-DWITH_SLOW_STAGE', language: 'c')
endif
add_project_link_arguments('-Wl,-z,relro,-z,now', language: 'c')

root = include_directories('.')
dpdk = dependency('libdpdk', version: '>=22.11', include_type: 'system')
sodium = dependency('libsodium')
pcap = dependency('libpcap', include_type: 'system')
threads = dependency('threads')
cmocka = dependency('cmocka', required: get_option('tests'), disabler: true)

subdir('base')
subdir('crypto')
subdir('net')
subdir('devices')
subdir('interfaces')
subdir('routing')
subdir('policy')
subdir('packet')
subdir('tunnels')
subdir('pipeline')
subdir('control')
subdir('tools')

penstockd = executable('penstockd', 'main.c', dependencies: control, install: true)
executable('penstock-calibrate', 'programs/calibrate/main.c', 'programs/calibrate/memif_rings.c',
           dependencies: trials, install: true)
executable('penstock-cable', 'programs/cable/cable.c', 'programs/cable/main.c',
           dependencies: control, install: true)
executable('penstock-filter', 'programs/filter/main.c', dependencies: pcap, install: true)

test('drop-reasons', find_program('base/tests/drop_reasons.sh'), args: penstockd)
