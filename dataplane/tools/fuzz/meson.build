harness = declare_dependency(
  sources: files('esp.c', 'frames.c', 'fuzz.c', 'packets.c', 'pool.c', 'site.c', 'sockets.c',
                 'steps.c', 'surroundings.c', 'wireguard.c', 'wires.c'),
  link_args: '-Wl,--wrap=' + ',--wrap='.join('aead_select', 'clock_gettime', 'mirror_solicit',
                                             'closer_close',
                                             'mirror_update', 'tuntap_deliver', 'tuntap_index'),
  dependencies: [control, route_edits])

if '-fsanitize=fuzzer-no-link' in get_option('c_args')
  # Instrumented, the vector code would take most of the time. The replay runs it.
  executable('fuzzer', dependencies: harness, c_args: '-DBACK_END="libsodium"',
             link_args: '-fsanitize=fuzzer')
elif cmocka.found() and get_option('b_sanitize') != 'none'
  replay = executable('fuzz-replay', 'replay.c', dependencies: harness,
                      c_args: '-DBACK_END="auto"')
  foreach target : ['frames', 'wireguard', 'esp', 'inner', 'sockets']
    test('corpus-' + target, replay, args: ['--target=' + target, files('corpus' / target + '.txt')],
         suite: 'fuzz', timeout: 300)
  endforeach
endif
