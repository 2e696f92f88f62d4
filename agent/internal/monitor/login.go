package monitor

import (
	"crypto/sha256"
	"crypto/subtle"
	"hash/maphash"
	"log/slog"
	"net/http"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"
)

// A client may be wrong so many times at once, and then once in each gap. Clients share so many allowances, which
// bounds both the memory and the guesses of somebody with many addresses.
const (
	guessesAtOnce = 10
	guessGap      = 5 * time.Second
	allowances    = 4096
)

type verdict int

const (
	admitted verdict = iota
	unknown          // no login, or a wrong one
	heldOff          // not looked at
)

// logins checks HTTP basic authentication, which browsers and Prometheus both speak.
type logins struct {
	digests [][sha256.Size]byte
	log     *slog.Logger
	now     func() time.Time
	failed  atomic.Int64

	mu      sync.Mutex
	seed    maphash.Seed
	guesses map[uint64]*rate.Limiter
}

func newLogins(users map[string]string, log *slog.Logger) *logins {
	l := &logins{log: log, now: time.Now, seed: maphash.MakeSeed(), guesses: map[uint64]*rate.Limiter{}}
	for name, password := range users {
		l.digests = append(l.digests, digest(name, password))
	}
	return l
}

// digest makes all logins equally long. A name holds no colon.
func digest(name, password string) [sha256.Size]byte {
	return sha256.Sum256([]byte(name + ":" + password))
}

func (l *logins) require(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch l.judge(r) {
		case admitted:
			next.ServeHTTP(w, r)
		case heldOff:
			w.Header().Set("Retry-After", strconv.Itoa(int(guessGap.Seconds())))
			http.Error(w, "too many logins from this address have failed; try again in "+guessGap.String(), http.StatusTooManyRequests)
		default:
			w.Header().Set("WWW-Authenticate", `Basic realm="Millrace", charset="UTF-8"`)
			http.Error(w, "log in as one of the monitor block's users", http.StatusUnauthorized)
		}
	})
}

func (l *logins) judge(r *http.Request) verdict {
	if len(l.digests) == 0 {
		return admitted
	}
	name, password, offered := r.BasicAuth()
	if !offered {
		return unknown
	}
	given, matches := digest(name, password), 0
	for _, known := range l.digests {
		matches |= subtle.ConstantTimeCompare(given[:], known[:])
	}
	v := l.ration(r.RemoteAddr, matches == 1)
	if v == unknown {
		l.failed.Add(1)
		// The name stays out of the log, since people type passwords there.
		l.log.Warn("a login failed", "client", r.RemoteAddr, "error", "wrong name or password")
	}
	return v
}

// ration holds off the right password too, or a guesser could tell it from the others at full speed.
func (l *logins) ration(remoteAddr string, right bool) verdict {
	l.mu.Lock()
	defer l.mu.Unlock()
	slot, now := maphash.Comparable(l.seed, clientAt(remoteAddr))%allowances, l.now()
	if l.guesses[slot] == nil {
		l.guesses[slot] = rate.NewLimiter(rate.Every(guessGap), guessesAtOnce)
	}
	switch left := l.guesses[slot]; {
	case left.TokensAt(now) < 1:
		return heldOff
	case right:
		return admitted
	default:
		left.AllowN(now, 1)
		return unknown
	}
}
