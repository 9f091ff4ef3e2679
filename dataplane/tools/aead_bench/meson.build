ipsec_mb = cc.find_library('IPSec_MB', has_headers: 'intel-ipsec-mb.h',
                           required: get_option('benchmarks'), disabler: true)

executable('aead-bench', 'aead_bench.c', 'bound.c', 'ipsec_mb.c', dependencies: [crypto, ipsec_mb])
