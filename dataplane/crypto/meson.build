# The lane logic is vectorised by hand; the compiler's own attempts only take registers from it.
lane_args = ['-fno-tree-vectorize', '-fno-tree-slp-vectorize', '-mbmi2']

# Only these files may use instructions that not every x86-64 CPU has.
isa_args = {
  'avx2': ['-mavx2'],
  'avx512': ['-mavx512f'],
  'avx512_ifma': ['-mavx512f', '-mavx512ifma'],
}
compact = ['-DCOMPACT_LANES', '-O1']
sanitizer_args = get_option('b_sanitize') == 'none' ? [] : compact
isa_libraries = []
foreach isa, args : isa_args
  isa_libraries += static_library('crypto_' + isa, isa + '.c', isa + '_salted.c',
                                  c_args: lane_args + args + sanitizer_args,
                                  include_directories: root)
endforeach

portable_sources = files('aead.c', 'known_answers.c', 'libsodium.c', 'race.c')
crypto = declare_dependency(
  link_with: static_library('crypto', portable_sources,
                            link_with: isa_libraries, include_directories: root,
                            dependencies: sodium),
  include_directories: root,
  dependencies: sodium)

subdir('tests')
