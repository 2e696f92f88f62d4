package seglog

import (
	"os"
	"testing"
)

func TestCutAfterAFailedWriteMustReachTheDisk(t *testing.T) {
	eachAppender(t, func(t *testing.T, direct bool) {
		f := openWith(t, t.TempDir(), 0, direct)
		defer f.Close()
		f.commit(2)
		unsyncable, err := os.OpenFile("/proc/self/comm", os.O_WRONLY, 0) // it can be cut, but not fsynced
		must(t, err)
		must(t, f.writer.tail.Close())
		f.writer.tail = unsyncable
		must(t, f.writer.Close())
		for range 2 {
			if _, err := f.Append([]byte("refused")); err == nil {
				t.Fatal("the log took an entry after a cut that is not durable")
			}
		}
		must(t, f.Rollback())
		f.commit(1)
		f.expect(Position{}, 1, 2, 3)
	})
}
