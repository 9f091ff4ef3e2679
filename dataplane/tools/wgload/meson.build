# Links nothing of the dataplane's, so that a fault there cannot pass for a result here.
# It runs where it is built, and the faster it is, the faster a gateway it can load.
if get_option('benchmarks').enabled()
  executable('wgload', 'esp.c', 'link.c', 'load.c', 'main.c', 'noise.c', 'options.c',
             'paced.c', 'peer.c', 'ports.c', 'receive.c', 'send.c',
             'traffic.c', 'turns.c', 'vlan.c', 'window.c', 'yardstick.c',
             c_args: '-march=native',
             dependencies: [dpdk, sodium, threads, dependency('libb2'), dependency('libcrypto'),
                            cc.find_library('IPSec_MB')])
endif
