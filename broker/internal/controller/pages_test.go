package controller

import (
	"errors"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"

	"github.com/hashicorp/raft"
)

func TestADatabaseThatGrowsAndShrinksIsNeverTakenForDamaged(t *testing.T) {
	path, random := filepath.Join(t.TempDir(), logFile), rand.New(rand.NewPCG(1, 1))
	db, err := openBolt(path, true)
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close()
	first, next := uint64(1), uint64(1)
	for step := range 200 {
		switch some := random.Uint64N(next-first+1) / 2; random.IntN(8) {
		case 0:
			err = db.DeleteRange(0, first+some-1)
			first += some
		case 1:
			err = db.DeleteRange(next-some, next)
			next -= some
		default:
			entries := make([]*raft.Log, 1+random.IntN(100))
			for i := range entries {
				entries[i] = &raft.Log{Index: next, Data: make([]byte, random.IntN(1<<random.IntN(15)))}
				next++
			}
			err = errors.Join(db.StoreLogs(entries), db.SetUint64([]byte(termKey), next))
		}
		file, unread := os.ReadFile(path)
		if err := errors.Join(err, unread, checkPages(file)); err != nil {
			t.Fatalf("step %d: %v", step, err)
		}
	}
}
