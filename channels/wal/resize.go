package wal

import "github.com/millrace/millrace/pipelines/component"

func (s *settings) Resize(open component.Channel) {
	c, maxBytes := open.(*channel), int64(s.MaxSize)
	_ = c.log.SetFileBytes(c.fileBytes(maxBytes)) // the writer meets a failed fsync again, and reports it
	defer c.freed.Raise()
	c.mu.Lock()
	defer c.mu.Unlock()
	c.maxBytes = maxBytes
}

func (c *channel) fileBytes(maxBytes int64) int64 {
	return min(maxFileBytes, maxBytes/minFiles, max(minFileBytes, c.floor.headroomBytes/filesPerHeadroom))
}
