package claim

// These are F_OFD_SETLK and F_OFD_GETLK, which x/sys does not export for macOS.
const (
	setLockCommand = 90
	getLockCommand = 92
)
