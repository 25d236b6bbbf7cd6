// Loaded into Berth with --import. Its wall clock is then ahead by the milliseconds in $CLOCK_SHIFT_FILE.
import { readFileSync } from 'node:fs';

const now = Date.now;
Date.now = () => now() + Number(readFileSync(process.env.CLOCK_SHIFT_FILE, 'utf8'));
