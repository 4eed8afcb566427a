// Package memo remembers the results of pure functions.
package memo

import "sync"

// generation is how many results a Table takes before it drops the older half.
const generation = 512

// A Table holds the most recently used results. The zero value is ready, and is
// safe for concurrent use.
type Table[K comparable, V any] struct {
	mu         sync.Mutex
	young, old map[K]*result[V]
}

type result[V any] struct {
	once  sync.Once
	value V
	err   error
}

// Do returns the result of f, which must depend on key alone. Concurrent calls
// with one key wait for a single call of f.
func (t *Table[K, V]) Do(key K, f func() (V, error)) (V, error) {
	r := t.slot(key)
	r.once.Do(func() { r.value, r.err = f() })
	return r.value, r.err
}

func (t *Table[K, V]) slot(key K) *result[V] {
	t.mu.Lock()
	defer t.mu.Unlock()
	if r, ok := t.young[key]; ok {
		return r
	}
	r, ok := t.old[key]
	if !ok {
		r = new(result[V])
	}
	if t.young == nil || len(t.young) == generation {
		t.young, t.old = map[K]*result[V]{}, t.young
	}
	t.young[key] = r
	return r
}
