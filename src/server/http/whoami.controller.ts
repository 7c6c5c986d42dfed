import { Controller, Get, Header } from '@nestjs/common';
import { STAFF_ROLES, type StaffView } from '../../contract/views.js';
import { oneOf, orNull, shape, TEXT } from '../../stock/input/schema.js';
import { CalledBy, OpenTo, type Staff } from './access.js';
import { Describe } from './describe.js';

const STAFF = shape<StaffView>('Staff', { role: oneOf(STAFF_ROLES), name: orNull(TEXT) });

@Controller('whoami')
export class WhoamiController {
  @Get()
  @OpenTo('shop')
  @Describe("Read the token's role, and its name in STAFF_TOKENS", { 200: STAFF })
  @Header('Cache-Control', 'no-store')
  whoami(@CalledBy() { role, name }: Staff): StaffView {
    return { role, name: name ?? null };
  }
}
