service: dev
tlog_policy: |
  log dev.muster.invalid/e0c1f08a+83b04d6d+Aa7xYauO5uSTI00j/bT3sLtN3FcSaJZP5Ap8pf8uJIwF http://127.0.0.1:8470
  witness a witness-a.muster.invalid+76601c53+BM2lyX1nsPdIVBu8MR1y4cNkHDuYVN552dohPFUPaDjL http://127.0.0.1:8470/witness/a
  witness b witness-b.muster.invalid+41ef0818+BD+pgF/MQyEVQ1QALAFzUWGbK5gZNI8K+8NKt2PkI3rE http://127.0.0.1:8470/witness/b
  witness c witness-c.muster.invalid+14a55dac+BMggP3buZ9xvDwSbcBLMIfhnb92+7LKXwabj1v/BZpi+ http://127.0.0.1:8470/witness/c
  group two-of-three 2 a b c
  quorum two-of-three
roots:
  - MCowBQYDK2VwAyEAl9LRuoqcST8ee3x/AJur5oayenmvr/Oq6GSqH0NSCXE=
threshold: 1
max_age: 1h
min_builders: 2
vendor_roots:
  amd:
    - 68ac88b18d095fb2655f6cbb617599fac9409389ea3dbf1e78ec9fee36156bfe
  intel:
    - 567764fb5315bc583a968f5f59e3b3815896b620a0effcde110d93e020700221
  nvidia:
    - 8fd112187f447eadf3ee45153ace3faef3c4b98ce1a5767511a0ea549e91ec6d
  nvidia_rims:
    - 30204c2ea7454c2a4d1fe351ae985e5757e85e131d16d71ec39dfb2d7d2d3b97
