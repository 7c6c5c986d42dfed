import { getMetadataStorage } from 'class-validator';

/**
 * class-validator searches every class that it knows for inherited rules, each time that it checks an object.
 * This remembers the result. It changes the library for the whole process, so only our own server calls it,
 * once its classes are loaded. It uses no validation groups, on which the result would also depend.
 */
export function cacheValidationRules(): void {
  const storage = getMetadataStorage();
  const search = storage.getTargetValidationMetadatas.bind(storage);
  const found = new Map<unknown, ReturnType<typeof search>>();
  storage.getTargetValidationMetadatas = (type, ...options) => {
    if (!found.has(type)) found.set(type, search(type, ...options));
    return found.get(type)!;
  };
}
