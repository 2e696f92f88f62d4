package spooldir

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/millrace/millrace/sources/internal/disk"
)

// resume decides whether the file holds the content that was being shipped, gives it a new stream
// if not, and returns its text from the first byte that was not sent.
func (p *pass) resume(ctx context.Context, f *os.File, now disk.Stamp, packed, proven bool) (*content, error) {
	id, old := disk.Identity{Inode: now.Inode, Born: disk.BirthOf(f)}, p.file.current()
	text := newContent(f, now.Size, packed)
	same, err := p.continues(old, id, now, interruptible{ctx, text})
	if err != nil {
		return nil, err
	}
	if !same {
		p.noteReplaced(old)
		text = newContent(f, now.Size, packed)
	}
	// What an earlier run emitted past its cursor may differ from what lies there now.
	rename := !same || old.inherited && !p.isUntouched(old, now) && !hasOnlyGrown(f, old, now)
	p.file.locked(func() {
		if !same {
			p.file.stream = &stream{}
		}
		s := p.file.stream
		if rename {
			s.name, s.inherited, s.extent, s.cuts = p.streamName(old, id, now), false, extent{}, nil
		}
		s.id, s.folderID, s.stamp, s.proven = id, p.folderID, now, proven
	})
	if same && isProven(old, now) {
		err = text.skip(old.sent.Offset)
	}
	return text, err
}

// continues reports whether the file is old's, and begins with the bytes that old has sent. Unless
// that is proven already, it reads them.
func (p *pass) continues(old stream, id disk.Identity, now disk.Stamp, text io.Reader) (bool, error) {
	switch {
	case old.name == "":
		return false, nil
	case isProven(old, now):
		return true, nil
	case id != old.id && p.folderID == old.folderID:
		// Another file has the name. Only in a folder that was itself copied do identities say nothing.
		return false, nil
	}
	same, err := old.sent.Follows(text)
	if errors.Is(err, errCorrupt) {
		return false, nil
	}
	return same, err
}

func isProven(s stream, now disk.Stamp) bool { return s.proven && s.stamp == now }

// isUntouched reports whether the file is as old last saw it, or a copy of that in a copied folder.
func (p *pass) isUntouched(old stream, now disk.Stamp) bool {
	return now == old.stamp || p.folderID != old.folderID && now.LooksLike(old.stamp)
}

// streamName is worked out rather than drawn, so that a file gets the same name again after a crash
// that came before the first save. Any write to the file in between gives another.
func (p *pass) streamName(old stream, id disk.Identity, now disk.Stamp) string {
	if p.env.ExactlyOnce {
		return randomName()
	}
	var before string
	if old.stamp == now {
		before = old.name // the content changed and the stamp didn't, as through a memory map
	}
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %q %q %v %v", p.env.Name, p.fullPath, before, id, now))
	return fmt.Sprintf("spooldir:%x", sum[:16])
}

func (p *pass) noteReplaced(old stream) {
	if old.sent.Offset > 0 {
		p.env.Status.Count("restarted_files", 1)
		p.env.Log.Info("the file was replaced or rewritten, and is read from its start",
			"file", p.fullPath, "sent_bytes", old.sentBytes, "former_size", old.stamp.Size)
	}
}

// interruptible lets the check of a huge file end with its context.
type interruptible struct {
	ctx context.Context
	src io.Reader
}

func (r interruptible) Read(p []byte) (int, error) {
	if err := r.ctx.Err(); err != nil {
		return 0, err
	}
	return r.src.Read(p)
}
