package rules

import "testing"

func TestFingerprintsThatShareAWordAreDifferentKeys(t *testing.T) {
	var names table
	keys := []fingerprint{{hi: 1, lo: 1 << valueBits}, {hi: 2, lo: 1 << valueBits}, {hi: 1, lo: 2 << valueBits}}
	for i, key := range keys {
		if _, ok := names.get(key); ok {
			t.Errorf("key %d is found before it is set", i)
		}
		names.set(key, uint64(i))
	}
}
