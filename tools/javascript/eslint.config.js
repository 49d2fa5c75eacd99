// Patterns are relative to the top of the checkout, where tools/lint runs ESLint.
import js from '@eslint/js';
import globals from 'globals';

// What web_standalone.cmake can't join into one script.
const UNJOINABLE = [
  'ImportDefaultSpecifier',
  'ImportExpression',
  'MetaProperty[meta.name="import"]',
  'ExportAllDeclaration',
  'ExportDefaultDeclaration',
  'ExportNamedDeclaration[source]',
  'ExportNamedDeclaration[specifiers.length>0]',
  'ExportNamedDeclaration > VariableDeclaration:matches([kind!="const"], [declarations.length>1])',
];

export default [
  js.configs.recommended,
  { rules: { eqeqeq: 'error', 'no-eval': 'error', 'no-var': 'error', 'prefer-const': 'error' } },
  { ignores: ['src/web/**'], languageOptions: { globals: globals.node } },
  {
    files: ['src/web/**'],
    languageOptions: { globals: globals.browser },
    rules: {
      'no-restricted-properties': [
        'error',
        ...['innerHTML', 'outerHTML', 'insertAdjacentHTML'].map((property) => ({
          property,
          message: 'Captured text must stay text: use app/dom.js.',
        })),
      ],
      'no-restricted-syntax': [
        'error',
        ...UNJOINABLE.map((selector) => ({
          selector,
          message: '`map --format html` needs static named imports, and `export` before a function, class or const.',
        })),
      ],
    },
  },
];
