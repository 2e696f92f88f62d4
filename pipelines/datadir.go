package pipelines

import (
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"slices"

	"github.com/gofrs/flock"

	"github.com/millrace/millrace/internal/durable"
	"github.com/millrace/millrace/internal/system"
	"github.com/millrace/millrace/internal/takeover"
	"github.com/millrace/millrace/pipelines/component"
)

// lockDataDir creates the data directory and keeps other agents out of it until the lock is closed.
func lockDataDir(dir string) (*flock.Flock, error) {
	if err := durable.MkdirAll(dir); err != nil {
		return nil, fmt.Errorf("create the data directory: %w", err)
	}
	lock := flock.New(filepath.Join(dir, "lock"))
	locked, err := takeover.Lock(lock)
	if err != nil {
		return nil, fmt.Errorf("lock the data directory: %w", err)
	}
	if !locked {
		return nil, fmt.Errorf("another agent is using the data directory %s; stop it, or set data_dir or --data-dir", dir)
	}
	return lock, nil
}

// warnOfForeignOwner is for root's run in a service's data directory, which locks the service out.
func warnOfForeignOwner(dir string, log *slog.Logger) {
	if uid, foreign := system.ForeignOwner(dir); foreign {
		log.Warn("running as root in another user's data directory; that user can't read what this run stores until you chown -R it",
			"data_dir", dir, "uid", uid)
	}
}

// typeDir holds a folder for each block of one type: channels/wal, for one.
func typeDir(dataDir, kind, typeName string) string {
	return filepath.Join(dataDir, kind+"s", typeName)
}

// refuseOrphans fails if a channel or sink that was renamed or removed has left events behind, since
// running on would strand them unseen.
func (p *Pipeline) refuseOrphans(dataDir string) error {
	return errors.Join(
		findOrphans(dataDir, kindChannel, p.components.Channels, p.channels, "and a sink to drain it"),
		findOrphans(dataDir, kindSink, p.components.Sinks, p.sinks, "to send them"))
}

func findOrphans[C any](dataDir, kind string, types []component.Type[C], parts []*part[C], purpose string) error {
	for _, t := range types {
		keeper, keeps := t.Settings().(component.Keeper)
		if !keeps {
			continue
		}
		parent := typeDir(dataDir, kind, t.Name)
		entries, err := os.ReadDir(parent)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		for _, entry := range entries {
			named := slices.ContainsFunc(parts, func(p *part[C]) bool { return p.typeName == t.Name && p.name == entry.Name() })
			if named || entry.Type().IsRegular() {
				continue
			}
			dir := filepath.Join(parent, entry.Name())
			batches, err := keeper.Undelivered(dir)
			if err != nil {
				return fmt.Errorf("no %s names %s, and it may hold events: %w", kind, dir, err)
			}
			if batches > 0 {
				return fmt.Errorf("%s holds %d undelivered batches, and no %s names it: add %s %q %q %s, "+
					"or move that folder away to give its events up", dir, batches, kind, kind, t.Name, entry.Name(), purpose)
			}
		}
	}
	return nil
}
