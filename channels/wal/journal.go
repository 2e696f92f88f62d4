package wal

import (
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"slices"

	"github.com/millrace/millrace/channels/internal/queue"
	"github.com/millrace/millrace/internal/seglog"
	"github.com/millrace/millrace/pipelines/component"
)

const notThisCopy = "so this data directory is an older copy, or another copy of it has been running"

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

func checksum(entry []byte) uint32 { return crc32.Checksum(entry, castagnoli) }

func (c *channel) ID() string { return c.id }

func (c *channel) PositionOf(d component.Delivery) component.Position {
	t := c.entryOf(d)
	return component.Position{Index: t.index, CRC: t.crc}
}

func (c *channel) Unload(d component.Delivery) {
	t := c.entryOf(d)
	queue.Unload(t.delivery)
	c.mu.Lock()
	defer c.mu.Unlock()
	t.batch = nil // or the collector could not have it
}

// rewind goes back to an entry that was returned unloaded. The caller holds readMu.
func (c *channel) rewind(index uint64) {
	_ = c.reader.Close() // never fails
	c.reader = c.log.NewReader(seglog.Position{Index: index})
	c.mu.Lock()
	defer c.mu.Unlock()
	c.taken = slices.DeleteFunc(c.taken, func(t *taken) bool { return t.index >= index })
	c.readTo = index
}

// entryOf looks at the newest entries first, since the batch of an acknowledged one is used again.
func (c *channel) entryOf(d component.Delivery) *taken {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, t := range slices.Backward(c.taken) {
		if t.batch == d.Batch() {
			return t
		}
	}
	panic("wal: the position of a delivery that no sink holds")
}

func (c *channel) SkipTo(committed component.Position) error {
	c.readMu.Lock()
	defer c.readMu.Unlock()
	if err := c.verify(committed); err != nil {
		return fmt.Errorf("channel.%s: %w", c.env.Name, err)
	}
	c.ready.AckThrough(committed.Index)
	if committed.Index >= c.readTo {
		_ = c.reader.Close() // never fails
		c.reader = c.log.NewReader(seglog.Position{Index: committed.Index + 1})
		c.noteRead(nil)
	}
	return nil
}

// verify compares a position with its entry, unless that is deleted or damaged.
func (c *channel) verify(committed component.Position) error {
	first, synced, _ := c.log.Bounds()
	if committed.Index > synced {
		return fmt.Errorf("entry %d has been delivered, and the log ends at %d, %s", committed.Index, synced, notThisCopy)
	}
	if committed.Index < first {
		return nil
	}
	reader := c.log.NewReader(seglog.Position{Index: committed.Index})
	defer reader.Close()
	switch entry, err := reader.Next(); {
	case errors.Is(err, io.EOF):
	case err != nil:
		return err
	case entry.Index == committed.Index && checksum(entry.Data) != committed.CRC:
		return fmt.Errorf("entry %d was delivered with the CRC %08x, and has %08x here, %s", entry.Index, committed.CRC, checksum(entry.Data), notThisCopy)
	}
	return nil
}
