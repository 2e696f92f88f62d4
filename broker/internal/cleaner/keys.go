package cleaner

import "github.com/millrace/millrace/broker/internal/records"

// entryBytes is the most that a key costs beyond its bytes: a slot in a map that has just grown, and
// the rounding of a short string. A long one is rounded by up to a quarter.
const entryBytes = 80

// keys holds the last offset of each key in a stretch of the log. It keeps the keys themselves, not
// their hashes, so that no record is ever taken for another.
type keys struct {
	last      map[string]int64
	roomBytes int64
}

func newKeys(limitBytes int64) *keys { return &keys{map[string]int64{}, limitBytes} }

// note fails if there is no room. The first key always fits, so that each pass gets further.
func (k *keys) note(r records.Record) bool {
	if r.Key == nil {
		return true
	}
	if _, known := k.last[string(r.Key)]; !known {
		cost := int64(len(r.Key) + len(r.Key)/4 + entryBytes)
		if cost > k.roomBytes && len(k.last) > 0 {
			return false
		}
		k.roomBytes -= cost
	}
	k.last[string(r.Key)] = r.Offset
	return true
}

func (k *keys) replaced(r records.Record) bool { return k.last[string(r.Key)] > r.Offset }
