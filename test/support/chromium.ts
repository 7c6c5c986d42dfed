import { existsSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { chromium } from 'playwright-core';

const onPath = (name: string) => process.env.PATH!.split(delimiter).map((folder) => join(folder, name));

/** The system's Chromium, or the one that CHROMIUM names. */
export function launchChromium() {
  const executablePath = [
    process.env.CHROMIUM ?? '',
    ...onPath('chromium'),
    ...onPath('chromium-browser'),
    '/Applications/Chromium.app/Contents/MacOS/Chromium',
  ].find(existsSync);
  if (!executablePath)
    throw new Error('Install Chromium (scripts/install-servers chromium), or set CHROMIUM.');
  return chromium.launch({ executablePath, args: ['--disable-gpu', '--disable-quic'] });
}
