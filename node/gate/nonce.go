package gate

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"sync"
	"time"
)

const (
	// nonceLifetime is how long a node has to answer a nonce.
	nonceLifetime = 2 * time.Minute
	// maxSpent is how many spent nonces a gate remembers.
	maxSpent = 1 << 16

	nonceBody = 16 // its serial number and its time, before its MAC
)

// nonces issues single-use nonces. Issuing one stores nothing, and only a node that
// has passed can spend one, so a flood exhausts nothing. A restart voids them all.
type nonces struct {
	key   string
	limit int

	mu     sync.Mutex
	issued uint64
	floor  uint64 // serial numbers up to this count as spent
	spent  map[uint64]bool
	order  []uint64
}

func newNonces(limit int) *nonces {
	return &nonces{key: rand.Text(), limit: limit, spent: map[uint64]bool{}}
}

func (n *nonces) sign(body []byte) string {
	mac := hmac.New(sha256.New, []byte(n.key))
	mac.Write(body)
	return base64.RawURLEncoding.EncodeToString(mac.Sum(body[:nonceBody:nonceBody]))
}

func (n *nonces) issue(now time.Time) string {
	n.mu.Lock()
	n.issued++
	body := binary.BigEndian.AppendUint64(nil, n.issued)
	n.mu.Unlock()
	return n.sign(binary.BigEndian.AppendUint64(body, uint64(now.UnixNano())))
}

// open returns the serial number of a nonce that this gate issued lately.
func (n *nonces) open(nonce string, now time.Time) (serial uint64, ok bool) {
	b, _ := base64.RawURLEncoding.DecodeString(nonce)
	if len(b) < nonceBody || !hmac.Equal([]byte(nonce), []byte(n.sign(b[:nonceBody]))) {
		return 0, false
	}
	issued := time.Unix(0, int64(binary.BigEndian.Uint64(b[8:])))
	return binary.BigEndian.Uint64(b), now.Sub(issued).Abs() <= nonceLifetime
}

// spend reports whether this is the first use of a nonce. To forget one, it voids
// every nonce that was issued before it.
func (n *nonces) spend(serial uint64) bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	if serial <= n.floor || n.spent[serial] {
		return false
	}
	n.spent[serial], n.order = true, append(n.order, serial)
	if len(n.order) > n.limit {
		n.floor = max(n.floor, n.order[0])
		delete(n.spent, n.order[0])
		n.order = n.order[1:]
	}
	return true
}
