// The limits only end a test that hangs: the machine may be busy with others.
export default {
  test: { testTimeout: 120_000, hookTimeout: 180_000, fileParallelism: false, expect: { poll: { timeout: 30_000 } } },
};
